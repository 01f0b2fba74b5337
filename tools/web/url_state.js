/**
 * The view state, stored in the URL fragment so that Back, Forward, reloads and links restore it. Values are strings;
 * an absent value means the default.
 */
export class UrlState {
  constructor(onChange) {
    this.onChange = onChange;
    window.addEventListener("hashchange", () => {
      this.endGesture();
      onChange();
    });
  }

  endGesture() {
    this.gesture = null;
  }

  read() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  }

  /** Null or "" removes a value. Consecutive changes of one `gesture`, such as typing, share a history entry. */
  change(changes, gesture = null) {
    const fields = Object.entries({ ...this.read(), ...changes }).filter(([, value]) => value !== null && value !== "");
    const fragment = new URLSearchParams(fields).toString().replaceAll("%3A", ":");
    if (fragment !== location.hash.slice(1)) {
      history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", `#${fragment}`);
      this.gesture = gesture;
    }
    this.onChange();
  }
}
