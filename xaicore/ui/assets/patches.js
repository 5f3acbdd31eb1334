// Superpixels that a click switches off and on. Each click sends the whole set, so none is lost.
export default function ({ data, parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const { labels, side } = data;
  // The server's set counts only when the server changed it; its echo of a click may be behind.
  if (canvas.revision !== data.revision) {
    canvas.revision = data.revision;
    canvas.off = new Set(data.hidden);
  }
  const scale = Math.ceil(380 / side);
  const image = new Image();

  function draw() {
    canvas.width = canvas.height = side * scale;
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = false;
    pen.drawImage(image, 0, 0, canvas.width, canvas.height);
    const each = (paint) => labels.forEach((label, i) => paint(label, i, (i % side) * scale, Math.floor(i / side) * scale));
    pen.fillStyle = "#000";
    each((label, i, x, y) => canvas.off.has(label) && pen.fillRect(x, y, scale, scale));
    pen.fillStyle = "#ff0";
    each((label, i, x, y) => {
      if (i % side && labels[i - 1] !== label) pen.fillRect(x - 1, y, 2, scale);
      if (i >= side && labels[i - side] !== label) pen.fillRect(x, y - 1, scale, 2);
    });
  }

  image.onload = draw;
  image.src = data.source;
  canvas.onclick = (event) => {
    const box = canvas.getBoundingClientRect();
    const cell = (offset, length) => Math.max(0, Math.min(side - 1, Math.floor((offset / length) * side)));
    const label = labels[cell(event.clientY - box.top, box.height) * side + cell(event.clientX - box.left, box.width)];
    if (!canvas.off.delete(label)) canvas.off.add(label);
    draw();
    setStateValue("sent", { hidden: [...canvas.off], at: Date.now() });
  };
}
