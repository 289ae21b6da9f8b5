// How a check says what it found.

/** Thrown to end a list of checks in which the first fault wins. */
export class Problem extends Error {
  constructor(code, message, fails = true) {
    super(message);
    Object.assign(this, { code, fails });
  }
}

export function demand(condition, code, message) {
  if (!condition) throw new Problem(code, message);
}

export class Problems {
  list = [];

  fail(code, path, message) {
    this.list.push({ code, path, message, fails: true });
  }

  unchecked(code, path, message) {
    this.list.push({ code, path, message, fails: false });
  }

  /** Run a check, and note the problem that it throws. Returns whether there was none. */
  async attempt(path, check) {
    try {
      await check();
      return true;
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.list.push({ code: error.code, path, message: error.message, fails: error.fails });
      return false;
    }
  }

  get failed() {
    return this.list.some((problem) => problem.fails);
  }

  get result() {
    if (this.failed) return "failed";
    return this.list.length ? "incomplete" : "verified";
  }
}
