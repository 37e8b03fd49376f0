import _ from "lodash";

_.template("<%= a %>")({ a: 1 });
