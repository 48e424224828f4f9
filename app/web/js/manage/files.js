// The files that a user picks or drops, each as {file, name}, where the name is its relative path.

const isHidden = (name) => name.startsWith(".");

export function pickedFiles(files) {
  const named = files.map((file) => ({ file, name: file.webkitRelativePath || file.name }));
  return named.filter(({ name }) => !name.split("/").some(isHidden));
}

/** An entry that cannot be read comes with an `error` in place of its file. */
export async function droppedFiles({ items, files }) {
  // The items are gone once the drop event has returned, so this comes before any await.
  const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
  if (!entries.length) return pickedFiles([...files]);
  const found = [];
  for (const entry of entries) await walk(entry, found);
  return found;
}

async function walk(entry, found) {
  if (isHidden(entry.name)) return;
  const name = entry.fullPath.slice(1);
  try {
    if (entry.isFile) {
      found.push({ name, file: await new Promise((...settle) => entry.file(...settle)) });
      return;
    }
    const reader = entry.createReader();
    // A reader gives a folder's entries a hundred at a time.
    for (let some; (some = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
      for (const child of some) await walk(child, found);
    }
  } catch {
    found.push({ name, error: "The browser could not read it." });
  }
}
