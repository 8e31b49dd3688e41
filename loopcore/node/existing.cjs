'use strict';

/** Lets a subclass put its private fields on an existing object, where nothing else can see them. */
class Existing {
  /** @param {object} object */
  constructor(object) {
    return object;
  }
}

module.exports = { Existing };
