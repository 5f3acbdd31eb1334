// A download is made from what the server knows. So a click on one waits until the server knows what is on the screen.
export default function ({ data }) {
  const hold = (window.xaibenchHold ??= start());
  hold.known = data.typed;
}

function start() {
  const hold = {};
  let waiting = null;
  const settled = () =>
    document.querySelector("[data-test-script-state]").dataset.testScriptState === "notRunning" &&
    Object.entries(hold.known).every(([key, text]) => document.querySelector(`.st-key-${key} input`)?.value === text);

  function release(selector) {
    if (waiting !== selector) return;
    const button = document.querySelector(selector);
    if (button && !settled()) return setTimeout(release, 50, selector);
    waiting = null;
    button?.click();
  }

  addEventListener(
    "click",
    (event) => {
      const holder = event.target.closest?.(".st-key-sending button")?.closest("[class*=st-key-download-]");
      if (!holder || settled()) return;
      event.stopPropagation();
      document.activeElement.blur(); // a tap leaves the focus in the field, which sends its text only on losing it
      const selector = `.${[...holder.classList].find((name) => name.startsWith("st-key-"))} button`;
      if (waiting !== selector) setTimeout(release, 50, (waiting = selector));
    },
    true,
  );
  return hold;
}
