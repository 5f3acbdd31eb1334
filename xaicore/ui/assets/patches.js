// Superpixels that a click switches off and on. Each click sends the whole set, so none is lost.
export default function ({ data, parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const { labels, width } = data;
  const height = labels.length / width;
  // The server's set counts only when the server changed it; its echo of a click may be behind.
  if (canvas.revision !== data.revision) {
    canvas.revision = data.revision;
    canvas.off = new Set(data.hidden);
  }
  const scale = Math.ceil(380 / Math.max(width, height));
  const image = new Image();

  function draw() {
    canvas.width = width * scale;
    canvas.height = height * scale;
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    const each = (paint) => labels.forEach((label, i) => paint(label, i, (i % width) * scale, Math.floor(i / width) * scale));
    pen.fillStyle = "#000";
    each((label, i, x, y) => canvas.off.has(label) && pen.fillRect(x, y, scale, scale));
    // Hatched, since black alone does not show on a dark image.
    pen.fillStyle = pen.createPattern(hatch(), "repeat");
    each((label, i, x, y) => canvas.off.has(label) && pen.fillRect(x, y, scale, scale));
    pen.fillStyle = "#ff0";
    each((label, i, x, y) => {
      if (i % width && labels[i - 1] !== label) pen.fillRect(x - 1, y, 2, scale);
      if (i >= width && labels[i - width] !== label) pen.fillRect(x, y - 1, scale, 2);
    });
    if (!canvas.matches(":focus-visible")) return;
    pen.fillStyle = "#0ff";
    const current = (i) => labels[i] === (canvas.current ?? 0);
    each((label, i, x, y) => {
      if (current(i) && ![i - 1, i + 1, i - width, i + width].every(current)) pen.fillRect(x, y, scale, scale);
    });
  }

  function hatch() {
    const tile = Object.assign(document.createElement("canvas"), { width: 14, height: 14 });
    const pen = tile.getContext("2d");
    pen.fillStyle = "#bbb";
    for (let step = 0; step < 14; step++) pen.fillRect(step, 13 - step, 2, 2);
    return tile;
  }

  function choose(label, switched) {
    canvas.current = label;
    if (switched && !canvas.off.delete(label)) canvas.off.add(label);
    parentElement.querySelector(".status").textContent = `Superpixel ${label + 1} is ${canvas.off.has(label) ? "off" : "on"}`;
    draw();
    if (switched) setStateValue("sent", { hidden: [...canvas.off], at: Date.now() });
  }

  image.onload = draw;
  image.src = data.source;
  canvas.onclick = (event) => {
    const box = canvas.getBoundingClientRect();
    const cell = (share, cells) => Math.max(0, Math.min(cells - 1, Math.floor(share * cells)));
    const row = cell((event.clientY - box.top) / box.height, height);
    const column = cell((event.clientX - box.left) / box.width, width);
    choose(labels[row * width + column], true);
  };
  canvas.onfocus = canvas.onblur = draw;
  canvas.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1, " ": 0, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    const count = labels.reduce((most, label) => Math.max(most, label)) + 1;
    choose(((canvas.current ?? 0) + step + count) % count, step === 0);
  };
}
