// The Overview: a grid of images, of which one is selected.
export default function ({ data, parentElement, setStateValue }) {
  const grid = parentElement.querySelector(".tiles");
  // The buttons are kept, since one that is replaced between the press and the release gets no click.
  while (grid.children.length > data.tiles.length) grid.lastChild.remove();
  while (grid.children.length < data.tiles.length) grid.appendChild(document.createElement("button")).append(new Image());
  data.tiles.forEach((tile, index) => {
    const button = grid.children[index];
    const image = button.firstChild;
    button.className = tile.classes;
    button.title = image.alt = tile.words;
    button.onclick = () => setStateValue("sent", { name: tile.name, at: Date.now() });
    if (image.src !== tile.source) image.src = tile.source;
  });
}
