import { route } from "@react-router/dev/routes";

export default [route("/", "home.jsx"), route("about", "about.jsx"), route("api/stream", "stream.js")];
