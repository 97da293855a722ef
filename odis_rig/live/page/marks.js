import { post } from "./api.js";
import { byId, showValue } from "./dom.js";
import { askForFile, uploadOf } from "./files.js";
import { offer, say } from "./messages.js";
import { changed, inTurn, shown, view } from "./view.js";

const ROLE_HELP = {
  "": "Mark a white or a known area to make the cube again with it.",
  white: "The cube is divided by this area's spectrum, which gives reflectance.",
  "known white": "This area is taken to be white, which makes its rows measurable. The cube must hold reflectance.",
  known: "This area is taken to have its file's spectrum, which makes its rows measurable.",
};
let editedKey = null;

/** Whether the user has stated anything about this capture or its series that would change a cube. */
export function isMarked() {
  const marks = shown.marks?.marks;
  return Boolean(marks && (marks.band || marks.sensor_signal || marks.same_light || marks.materials || shown.areas.some(({ key }) => marks.roles[key])));
}

/** `changes` is called with the present marks. */
function mark(slot, changes) {
  const { number } = view;
  inTurn(async () => {
    try {
      const marks = { ...shown.marks.marks, ...(await changes(shown.marks.marks)) };
      const { revision } = await post("marks", { number, marks });
      if (number === view.number) shown.marks.marks = marks;
      if (revision === shown.revision + 1) shown.revision = revision;
      say(slot, null);
    } finally {
      changed();
    }
  }, slot);
}

export function showRole({ key, overlay }) {
  editedKey = key;
  const role = shown.marks?.marks.roles[key] ?? "";
  byId("role-choice").hidden = !shown.marks?.has_frames;
  byId("role").querySelector('[value="known"]').disabled = !overlay;
  showValue(byId("role"), role);
  byId("role-help").textContent = shown.marks?.has_frames ? ROLE_HELP[role] : "";
  byId("tile-choice").hidden = role !== "white";
  showValue(byId("tile"), shown.marks?.marks.tile);
}

export function showMarks() {
  byId("light").hidden = !shown.marks?.has_frames;
  showValue(byId("cube-band"), shown.marks?.marks.band);
  byId("sensor-signal").checked = shown.marks?.marks.sensor_signal;
  byId("same-light").checked = shown.marks?.marks.same_light;
  byId("choose-materials").textContent = shown.marks?.marks.materials?.name ?? "Choose a file…";
  byId("remove-materials").hidden = !shown.marks?.marks.materials;
  dispatchEvent(new Event("marksshown"));
}

byId("role").onchange = () => {
  const [key, role] = [editedKey, byId("role").value];
  mark("editor-said", ({ roles }) => {
    const others = Object.entries(roles).filter(([other]) => Number(other) !== key);
    return { roles: Object.fromEntries(role ? [...others, [key, role]] : others) };
  });
};
for (const [id, name, read] of [
  ["tile", "tile", (field) => field.value || null],
  ["cube-band", "band", (field) => field.value.trim()],
  ["sensor-signal", "sensor_signal", (field) => field.checked],
  ["same-light", "same_light", (field) => field.checked],
]) {
  byId(id).onchange = () => {
    const value = read(byId(id));
    mark(id === "tile" ? "editor-said" : "light-said", () => ({ [name]: value }));
  };
}
byId("choose-materials").onclick = () => askForFile((file) => mark("light-said", async () => ({ materials: await uploadOf(file, shown.maxUploadBytes) })));
byId("remove-materials").onclick = () => mark("light-said", () => ({ materials: null }));
for (const [remedy, id] of [["state-band", "cube-band"], ["same-light", "same-light"], ["sensor-signal", "sensor-signal"]]) {
  offer(remedy, () => {
    byId("light").open = true;
    byId(id).focus();
    if (remedy === "sensor-signal" && !byId(id).checked) byId(id).click();
  });
}
