import { byId, element } from "./dom.js";

const URL_LIFE_MS = 60_000;

export function askForFile(use) {
  const input = byId("file");
  input.value = "";
  input.onchange = () => use(input.files[0]);
  input.click();
}

/** A chosen file as the server takes it. */
export function uploadOf(file, mostBytes) {
  return new Promise((resolve, reject) => {
    if (file.size > mostBytes) throw new Error(`${file.name} is over the page's limit of ${mostBytes / 2 ** 20} MiB for a file. Choose a smaller one.`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, content: reader.result.split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error(`Cannot read ${file.name}. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

export function saveDownload({ blob, name }) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), URL_LIFE_MS);
}
