// Which keys may sign, and which records of a removed key count.

const listed = ({ record }) => [...record.root_keys, ...record.run_keys];

/** The keys of the ledger, or null unless it has exactly one first record. */
export function readKeys(entries, problems) {
  const firsts = entries.filter(({ record }) => record?.type === "Genesis");
  if (firsts.length !== 1) {
    const [code, how] = firsts.length ? ["genesis.multiple", "several"] : ["genesis.missing", "none"];
    problems.fail(code, "receipts/keys", `One valid first record must list the keys, and there are ${how}.`);
    return null;
  }
  const [genesis] = firsts;
  if (!genesis.record.root_keys.includes(genesis.signer)) {
    problems.fail("signer.not_root", genesis.path, "It is not signed by one of its own root keys.");
  }

  const counting = new Map([[genesis.id, genesis]]);
  const changes = entries.filter(({ record }) => record?.type === "KeyChange" && record.ledger === genesis.id);
  const allows = (before, signer) =>
    before?.record.root_keys.includes(signer) && !before.record.removed?.some(({ key }) => key === signer);
  // A Map's iterator also visits what is added on the way.
  for (const id of counting.keys()) {
    for (const change of changes.filter(({ record }) => record.previous.includes(id))) {
      const counts = change.record.previous.every((before) => allows(counting.get(before), change.signer));
      if (counts || change.record.successor) counting.set(change.id, change);
      if (!counts && change.record.successor) {
        problems.unchecked("keys.successor_unvouched", change.path, "New keys took over here, and no earlier key vouches for them.");
      }
    }
  }

  const records = [...counting.values()];
  const followed = new Set(records.flatMap(({ record }) => record.previous ?? []));
  const tips = records.filter(({ id }) => !followed.has(id));
  if (tips.length > 1) problems.fail("keys.forked", "receipts/keys", "The changes of keys fork, and are not joined.");
  const [ever, current] = [records, tips].map((some) => new Set(some.flatMap(listed)));
  const removed = new Map([...ever].filter((key) => !current.has(key)).map((key) => [key, []]));
  for (const { key, accepted } of tips.flatMap(({ record }) => record.removed ?? [])) {
    removed.set(key, [...(removed.get(key) ?? []), ...accepted]);
  }
  const roots = new Set(records.flatMap(({ record }) => record.root_keys));
  return { genesis, counting, ever, roots, removed };
}

/** For each removed key, the identities that are reached from its accepted heads. */
export function reachedFromAccepted(keys, parentsOf) {
  const reach = (heads) => {
    const reached = new Set(heads);
    for (const id of reached) for (const parent of parentsOf.get(id) ?? []) reached.add(parent);
    return reached;
  };
  return new Map([...keys.removed].map(([key, heads]) => [key, reach(heads)]));
}
