import { buildSchema, graphql } from "graphql";

const rootValue = { double: ({ n }) => n * 2, broken: () => Promise.reject(new Error("no")) };
const schema = buildSchema("type Query { double(n: Int!): Int, broken: Int }");
const { data, errors } = await graphql({ schema, rootValue, source: "{ double(n: 21) broken }" });
console.log(data.double, errors[0].name, errors[0].path);
// prints: 42 GraphQLError [ 'broken' ]
