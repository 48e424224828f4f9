import { toast } from "../dialogs.js";
import { refresh } from "../store.js";

/** Makes a click handler of a change on the server: it reports a failure, and shows the new state. */
export const action = (change) => async () => {
  try {
    await change();
  } catch (problem) {
    toast(problem.message);
  }
  await refresh();
};
