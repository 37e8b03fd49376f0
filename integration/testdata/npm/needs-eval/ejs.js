import ejs from "ejs";

ejs.render("<%= a %>", { a: 1 });
