import axios from "axios";

const { status, data } = await axios.post(process.env.ECHO, { n: 1 });
console.log(status, data);
// prints: 200 { n: 1 }
