// One process, so that the tests share their traces and their browser.

import "./overview";
import "./timeline";
import "./kernels";
import "./source";
import "./tables";
import "./awkward";
import "./following";
import "./export";
import "./agreement";
import "./gpu";
import "./server";
