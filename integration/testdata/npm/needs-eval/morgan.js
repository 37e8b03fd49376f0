import morgan from "morgan";

morgan("tiny");
