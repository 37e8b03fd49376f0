import dayjs from "dayjs";
import utc from "dayjs/plugin/utc.js";

dayjs.extend(utc);
console.log(dayjs.utc("2024-02-28").add(2, "day").format("D MMMM YYYY"));
// prints: 1 March 2024
