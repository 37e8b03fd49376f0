export { default, parse, stringify } from "unenv/node/querystring";
