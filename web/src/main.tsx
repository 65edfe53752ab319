/*! Includes Preact (© Jason Miller) and Lezer (© Marijn Haverbeke and others), under the MIT licence. */

import { render } from "preact";
import { App } from "./app";

render(<App />, document.getElementById("app") ?? document.body);
