export default function About() {
  return <h2>About the shop</h2>;
}
