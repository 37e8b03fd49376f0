<template>
  <h2>About the shop</h2>
</template>
