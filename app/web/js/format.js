export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const baseName = (image) => image.name.slice(image.name.lastIndexOf("/") + 1);

export const folderOf = (image) => image.name.slice(0, Math.max(image.name.lastIndexOf("/"), 0));

export const withPage = (name, image) => (image.page ? `${name}, page ${image.page}` : name);

export const commaList = (text) => text.split(",").map((part) => part.trim()).filter(Boolean);

export function bytes(size) {
  const units = ["bytes", "kB", "MB", "GB"];
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), units.length - 1);
  return `${Number((size / 1000 ** power).toPrecision(3))} ${units[power]}`;
}

export function timeLeft(seconds) {
  if (seconds < 90) return `about ${counted(Math.ceil(seconds) || 1, "second")} left`;
  if (seconds < 5400) return `about ${counted(Math.round(seconds / 60), "minute")} left`;
  return `about ${counted(Math.round(seconds / 3600), "hour")} left`;
}

export const sentence = (parts) => parts.filter(Boolean).join(" · ");
