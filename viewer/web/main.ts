import { followSystemTheme } from "./canvas";
import { type Live, showLive } from "./live_page";
import type { Report } from "./model";
import { showReport } from "./report_page";

const data: Report | Live = JSON.parse(document.getElementById("data")?.textContent ?? "");
followSystemTheme();
if (data.mode === "live") showLive(data);
else showReport(data);
