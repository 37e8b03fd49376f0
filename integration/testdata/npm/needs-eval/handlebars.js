import Handlebars from "handlebars";

Handlebars.compile("{{a}}")({ a: 1 });
