// Ties the browser's history to the reader's choices: one entry for each thing they do, and Back undoes it.
export default function ({ data, setStateValue }) {
  const tie = (window.xaibenchAddress ??= start());
  tie.send = () => tie.back && setStateValue("sent", tie.back);
  // Back to another page replaces this element, so the message is repeated until the server has it.
  if (tie.back?.at === data.seen) tie.back = null;
  tie.send();
}

function start() {
  const tie = {};
  const push = history.pushState.bind(history);
  let acted = false;
  for (const kind of ["pointerdown", "keydown", "click"]) addEventListener(kind, () => (acted = true), true);
  // A change that the server makes by itself, as on entering a page, must not stand in the way of Back.
  history.pushState = (state, title, address) => {
    if (new URL(address, location).href === location.href) return;
    (acted ? push : history.replaceState.bind(history))(state, title, address);
    acted = false;
  };
  addEventListener("popstate", () => {
    acted = false;
    tie.back = { search: location.search, at: Date.now() };
    tie.send();
  });
  return tie;
}
