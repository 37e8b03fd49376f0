import Ajv from "ajv";

new Ajv({ logger: false }).compile({ type: "string" });
