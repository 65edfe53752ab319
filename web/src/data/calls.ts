import * as format from "../format";
import type { CallRecord } from "./generated";

const commandTrouble = ({ command }: CallRecord) =>
  command?.status === "failed"
    ? `its command failed: ${command.error}`
    : command?.status === "unfinished" && "its command did not finish";

/** Whether the call or its command failed, or never ended. */
export const hasGoneWrong = (record: CallRecord) => record.result !== 0 || !!commandTrouble(record);

export function outcome(record: CallRecord): string {
  const { result, error, returned, repeats } = record;
  const own = error ?? (commandTrouble(record) || (returned === undefined ? "CL_SUCCESS" : format.argument(returned)));
  return (result === null ? "did not return" : own) + (repeats ? `, ${format.count(repeats)} times` : "");
}
