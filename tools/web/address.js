/**
 * The whole view, kept in the address's fragment, so that Back, Forward, a reload and a link all restore it.
 * Each value is a string, and one that is absent has its default.
 */
export class Address {
  constructor(onChange) {
    this.onChange = onChange;
    window.addEventListener("hashchange", () => {
      this.gesture = null;
      onChange();
    });
  }

  read() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  }

  /** A value of null or "" is taken out. The steps of one `gesture`, such as typing, are one step of the history. */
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
