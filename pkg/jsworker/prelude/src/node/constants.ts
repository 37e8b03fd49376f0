// node:constants, the older home of fs.constants and os.constants.
import { constants } from "./fs/constants";
import { errno, priority, signals } from "./os";

export default { ...constants, ...errno, ...priority, ...signals };
