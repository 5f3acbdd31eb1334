// An image over which a box can be dragged. The box is sent in shares of the side.
export default function ({ data, parentElement, setStateValue }) {
  const canvas = parentElement.querySelector("canvas");
  const image = new Image();
  const side = 448;

  function draw(box) {
    canvas.width = canvas.height = side;
    const pen = canvas.getContext("2d");
    pen.imageSmoothingEnabled = image.width > 200;
    pen.drawImage(image, 0, 0, side, side);
    pen.fillStyle = "rgba(128, 128, 128, .85)";
    if (box) pen.fillRect(box[0] * side, box[1] * side, (box[2] - box[0]) * side, (box[3] - box[1]) * side);
  }

  function point(event) {
    const frame = canvas.getBoundingClientRect();
    const shares = [(event.clientX - frame.left) / frame.width, (event.clientY - frame.top) / frame.height];
    return shares.map((share) => Math.max(0, Math.min(1, share)));
  }

  function dragged(event) {
    const [[x0, y0], [x1, y1]] = [canvas.start, point(event)];
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  }

  image.onload = () => draw();
  image.src = data.source;
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    canvas.start = point(event);
  };
  canvas.onpointermove = (event) => canvas.start && draw(dragged(event));
  canvas.onpointerup = (event) => {
    if (!canvas.start) return;
    const box = dragged(event);
    canvas.start = null;
    if (Math.min(box[2] - box[0], box[3] - box[1]) > 0.02) setStateValue("sent", { box, at: Date.now() });
    else draw();
  };
}
