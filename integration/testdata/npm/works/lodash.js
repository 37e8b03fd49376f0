import _ from "lodash";

const merged = _.merge(_.cloneDeep({ a: [3, 1] }), { b: new Map() });
console.log(_.chain(merged.a).sortBy().map((n) => n * 2).value(), _.isPlainObject(merged), _.kebabCase("fooBar"));
// prints: [ 2, 6 ] true foo-bar
