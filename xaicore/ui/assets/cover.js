// An image on which a box is dragged, or its two corners tapped. The box is sent in shares of the width and the height.
export default function ({ data, parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const image = new Image();
  const longest = 448;

  function draw(box = data.box) {
    const scale = longest / Math.max(image.width, image.height);
    const width = (canvas.width = Math.round(image.width * scale));
    const height = (canvas.height = Math.round(image.height * scale));
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = image.width > 200;
    pen.drawImage(image, 0, 0, width, height);
    if (!box) return;
    const place = [box[0] * width, box[1] * height, (box[2] - box[0]) * width, (box[3] - box[1]) * height];
    for (const [colour, lineWidth] of [["#000", 6], ["#ff0", 3]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth });
      pen.strokeRect(...place);
    }
  }

  function point(event) {
    const frame = canvas.getBoundingClientRect();
    const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
    return shares.map((share) => Math.max(0, Math.min(1, share)));
  }

  function between([x0, y0], [x1, y1]) {
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  const isBox = (box) => Math.min(box[2] - box[0], box[3] - box[1]) > 0.02;

  image.onload = () => draw();
  image.src = data.source;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    canvas.start = point(event);
  };
  canvas.onpointermove = (event) => canvas.start && draw(between(canvas.start, point(event)));
  canvas.onpointercancel = () => {  // the finger scrolls the page
    canvas.start = canvas.corner = null;
    draw();
  };
  canvas.onpointerup = (event) => {
    if (!canvas.start) return;
    const [x, y] = point(event);
    const box = [canvas.start, canvas.corner].filter(Boolean).map((from) => between(from, [x, y])).find(isBox);
    canvas.start = null;
    canvas.corner = box || event.pointerType !== "touch" ? null : [x, y];
    if (box) setStateValue("sent", { box, at: Date.now() });
    else draw(canvas.corner ? [x - 0.01, y - 0.01, x + 0.01, y + 0.01] : data.box);
  };
}
