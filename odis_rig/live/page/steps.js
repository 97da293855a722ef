/** The steps of the guided calibration. `target` and `lamp` name parts of targets.svg. */
export const STEPS = {
  dark: { title: "Dark signal", target: "cap", text: "This measures the sensor's signal with no light. You need the lens cap." },
  noise: { title: "Noise", target: "flat", lamp: "white", text: "This measures the gain, the noise and the clipping level. You need an even white surface, and then the cap." },
  conjugate: { title: "Conjugate plane", target: "pinholes", lamp: "lines", asks: "source", text: "This finds the prism position at which the image has no dispersion. You need the grid of pinholes, and a light with sharp lines." },
  dispersion: { title: "Dispersion", target: "pinholes", lamp: "lines", asks: "source", text: "This measures where each wavelength lands. You need the same grid and light, and then a white lamp." },
  flat: { title: "Flat field", target: "flat", lamp: "white", text: "This measures the shading and each pixel's gain. You need an even white surface." },
  response: { title: "White tile", target: "edge-tile", lamp: "white", asks: "tile", text: "This measures your lamp, so that cubes hold reflectance. You need a small white tile on black.", after: "Leave the tile where it is. Each capture then measures the light on it." },
  datasheet: { title: "Datasheet", target: "chart", lamp: "white", asks: "source", text: "This tests the whole rig. You need the grid and its light, a white card with a hole, and a ColorChecker. You may skip any of them." },
  cards: { title: "Black cards", target: "cards", lamp: "white", text: "A spectrum can only be measured against a dark edge. Put your sample in place, and lay a black card over each marked strip." },
};

export const PICTURE_LABELS = {
  cap: "The cap on the lens",
  flat: "A white surface that fills the field",
  pinholes: "A grid of pinholes on black",
  "edge-tile": "A small white tile on black, at a side of the field",
  cards: "A sample between two black cards",
  "light-trap": "A white card with a black hole",
  chart: "A colour chart",
};

const UNITS_S = [["days", 86_400, 2], ["h", 3600, 2], ["min", 60, 1]];

export function ageText(created) {
  const age_s = (Date.now() - new Date(created)) / 1000;
  const [name, unit_s] = UNITS_S.find(([, length_s, least]) => age_s >= least * length_s) ?? [];
  return name ? `${Math.floor(age_s / unit_s)} ${name} ago` : "just now";
}
