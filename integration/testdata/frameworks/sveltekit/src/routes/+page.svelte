<script>
  import { enhance } from "$app/forms";
  import { onMount } from "svelte";

  let { data, form } = $props();
  let cups = $state(0);
  let hydrated = $state(false);
  onMount(() => (hydrated = true));
</script>

<h1>{`${data.shop} greets ${data.visitor}`}</h1>
<button id="cups" disabled={!hydrated} onclick={() => cups++}>{cups} cups</button>
<form method="POST" use:enhance>
  <input name="tea" />
  <button id="order">Order</button>
</form>
{#if form}<p id="ordered">{`Ordered ${form.ordered}`}</p>{/if}
<a href="/about">About</a>
