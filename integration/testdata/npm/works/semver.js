import semver from "semver";

console.log(semver.maxSatisfying(["1.2.3", "1.9.0", "2.0.0"], "^1.0.0"));
// prints: 1.9.0
