export const token = location.hash.slice(1);
const headers = { Authorization: `Bearer ${token}` };

// A restart on the same port changes only the token, which alone would not load the page again.
addEventListener("hashchange", () => location.reload());

async function answer(address, options) {
  const response = await fetch(address, { headers, ...options }).catch(() => {
    throw Object.assign(new Error("odis live does not answer. Start it again, and open the address that it prints."), { isOffline: true });
  });
  if (!response.ok) {
    const { error } = await response.json();
    throw Object.assign(new Error(error.text), { said: error, isOffline: response.status === 401 });
  }
  if (response.headers.get("Content-Type") === "application/json") return response.json();
  const [readings, blob] = [JSON.parse(response.headers.get("X-Readings")), await response.blob()];
  return blob.type === "image/png" ? { bitmap: await createImageBitmap(blob), readings } : { blob, ...readings };
}

export const get = (name, query = {}) => answer(`api/${name}?${new URLSearchParams(query)}`);

export const post = (name, body = {}, options = {}) => answer(`api/${name}`, { method: "POST", body: JSON.stringify(body), ...options });
