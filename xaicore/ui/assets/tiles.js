// The Overview: a grid of images, of which one is selected.
export default function ({ data, parentElement, setStateValue }) {
  const tiles = data.tiles.map((tile) => {
    const button = document.createElement("button");
    button.className = tile.classes;
    button.title = tile.words;
    button.onclick = () => setStateValue("sent", { name: tile.name, at: Date.now() });
    const image = new Image();
    image.src = tile.source;
    image.alt = tile.words;
    button.append(image);
    return button;
  });
  parentElement.querySelector(".tiles").replaceChildren(...tiles);
}
