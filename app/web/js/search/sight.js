// What the backbone made of the query, such as the aligned face, and what to do about its eyes.
import { $, h, keyedList, setText, showText } from "../dom.js";
import { store } from "../store.js";

const showPictures = keyedList(
  $("sight-pictures"),
  ([name]) => name,
  ([name]) => h("figure", {}, h("img", { alt: `The query, ${name}` }), h("figcaption", {}, name)),
  ({ firstChild: image }, [, address]) => image.src === address || (image.src = address),
);

/** A blank picture has none either, but placing eyes on it would not help. */
export const foundNoFace = (problem) =>
  store.takes("eyes") && problem?.status === 422 && /no face/i.test(problem.message) && !/blank/.test(problem.message);

/** `seen` is an answer's `query`. `source` is the pad, picture or recording that is on show. */
export function showSight(seen, source, problem) {
  const { eyes } = source;
  const pictures = Object.entries(seen?.pictures ?? {});
  const isQuery = !source.isEmpty; // or else a stored example was explained
  const found = isQuery ? seen?.eyes : null;
  eyes?.show(found);
  showPictures(pictures);
  $("sight").hidden = !store.takes("eyes") && !pictures.length;
  $("sight-blank").hidden = pictures.length > 0;
  $("sight-advice").hidden = !store.takes("eyes");
  if (!store.takes("eyes")) return;
  setText($("eyes-status"), advice(eyes, isQuery, found, problem));
  const canStart = isQuery && eyes.canBePlaced && !found;
  const action = eyes.arePlaced ? "Find them automatically" : canStart && "Place the eyes";
  if (!action && document.activeElement === $("eyes-action")) eyes.focus(); // the button is about to go
  showText($("eyes-action"), action);
}

function advice(eyes, isQuery, found, problem) {
  if (!isQuery) return "Draw a face, or bring one. It is aligned by its eyes, which you can move.";
  if (eyes.arePlaced) return "Aligned by the eyes as you placed them.";
  if (!eyes.canBePlaced) return "To place the eyes yourself, save the picture as PNG or JPEG.";
  if (found) return "If a ring is off its eye, drag it there.";
  return foundNoFace(problem) ? "No face was found." : "The face is aligned by its eyes.";
}
