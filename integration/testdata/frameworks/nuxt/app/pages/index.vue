<script setup>
const { visitor } = useRoute().query;
const { data } = await useFetch("/api/shop");
</script>

<template>
  <h1>{{ `${data.shop} greets ${visitor}` }}</h1>
</template>
