// Merging a draft of a subtask with what was saved elsewhere, such as in another tab, since the draft began.

const SINGLE_FIELDS = { name: "Name", goal: "Goal", free: "Independent" };

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const sharing = (name) => (one, other) => one[name] && one[name] === other[name];
// A milestone has no lasting id, so it is found again by these, the surest first.
const LIKENESSES = [same, sharing("description"), sharing("run"), sharing("file"), () => true];

/** Take `theirs` into the draft. Returns the conflicts in words, if there are any; the draft keeps its side of each. */
export function catchUp(draft, theirs) {
  const { base, spec } = draft;
  const clashing = mergeFields(Object.keys(SINGLE_FIELDS), base, spec, theirs);
  const conflicts = clashing.map((name) => `${SINGLE_FIELDS[name]} is now “${theirs[name]}”.`);
  conflicts.push(...mergeMilestones(base.milestones, spec, structuredClone(theirs.milestones)));
  draft.base = theirs;
  return (
    conflicts.length > 0 && `This was changed elsewhere meanwhile. ${conflicts.join(" ")} Save again to use yours.`
  );
}

/** `mine` gets the fields that only they changed. Returns the names of those that the two changed differently. */
function mergeFields(names, base, mine, theirs) {
  for (const name of names) if (same(mine[name], base[name])) mine[name] = theirs[name];
  return names.filter((name) => !same(theirs[name], mine[name]) && !same(theirs[name], base[name]));
}

function mergeMilestones(base, spec, theirs) {
  const [myVersions, theirVersions] = [versionsIn(spec.milestones, base), versionsIn(theirs, base)];
  const conflicts = base.flatMap((old, place) => {
    const [mine, other] = [myVersions[place], theirVersions[place]];
    const label = `Milestone ${place + 1}`;
    const now = (names) => `${label} is now “${names.map((name) => other[name] ?? "").join("”, “")}”.`;
    if (mine && other) {
      const clashing = mergeFields(Object.keys(old), old, mine, other);
      return clashing.length ? now(clashing) : [];
    }
    if (other) return same(other, old) ? [] : now(["description"]);
    if (mine && !same(mine, old)) return `${label} was removed.`;
    spec.milestones = spec.milestones.filter((each) => each !== mine);
    return [];
  });
  const isNew = (each) => !theirVersions.includes(each) && !spec.milestones.some((mine) => same(mine, each));
  spec.milestones.push(...theirs.filter(isNew));
  return conflicts;
}

/** For each milestone of `base`, what has become of it in `later`, or undefined if it is gone. */
function versionsIn(later, base) {
  const found = base.map(() => undefined);
  for (const alike of LIKENESSES) {
    base.forEach((old, place) => (found[place] ??= later.find((each) => !found.includes(each) && alike(old, each))));
  }
  return found;
}
