// What speaks for the work and against it: milestones, the points that an evaluator tested, and its findings.

import { h } from "./dom.js";
import { fileLink } from "./files.js";
import { facts, icon, link, undisguised } from "./parts.js";
import { ROOT, ended, reveal, shown } from "./store.js";

const OUTCOMES = {
  checked: "checked by code",
  judged: "judged by a model",
  unproven: "no evidence",
  stale: "no longer holds",
  failed: "failed",
  open: "open",
};

// For each status of a finding, the outcome that it looks like. They are listed in this order.
const FINDINGS = { open: "failed", concern: "unproven", fixed: "done" };

const cards = (all) => all.length > 0 && h("ul.milestones", null, all);
const ran = (run, output) => run && h("pre", null, `$ ${undisguised(run)}\n${output}`.trim());

function verdict(description, outcome, how, ...proof) {
  return h(
    "li",
    { class: `is-${outcome}` },
    icon(outcome),
    h("p.what", { dir: "auto" }, description),
    h("span.tag", null, how),
    h("div.proof", null, proof),
  );
}

export function milestonesView(task) {
  const over = ended(shown()) || task.deleted || task.status === "skipped";
  return cards(task.milestones.map((each) => milestone(each, over)));
}

function milestone({ description, outcome, evidence, run, file, contains, keep, by_person, ...more }, over) {
  const { ability, function: python, check, with: given } = more;
  const byCode = run || file || python || check;
  const way = byCode ? "checked" : "judged";
  const how = outcome !== "open" ? OUTCOMES[outcome] : over ? `not ${way}` : `to be ${OUTCOMES[way]}`;
  const checks = facts([
    run && undisguised(run) !== description && h("code.text", null, `$ ${undisguised(run)}`),
    file && (outcome === "open" ? h("code", null, file) : fileLink(file)),
    contains && `must contain “${contains}”`,
    python && h("code", null, `${python}()`),
    check && h("code", null, `${check} ${undisguised(JSON.stringify(given))}`),
    ability && `judged by ${ability}`,
    keep && "must go on holding",
    by_person && "yours: no model can change it",
  ]);
  return verdict(description, outcome, how, checks, evidence && h(byCode ? "pre" : "p.text", null, evidence));
}

/** What was tested beyond the milestones themselves. */
export function testedView({ id, requirements, milestones }) {
  const isNew = (each) => each.run || !milestones.some(({ description }) => description === each.description);
  const own = () => milestones.flatMap((each) => each.requirements).filter(({ run }) => run);
  // A finding says all that its failed point does.
  const isFinding = ({ met, description }) =>
    !met && shown().result.findings.some((it) => it.description === description);
  return pointsView((id === ROOT ? requirements.filter(isNew) : own()).filter((each) => !isFinding(each)));
}

export const pointsView = (points) => cards(points.map(point));

function point({ description, met, evidence, run, output, unproven }) {
  const passed = unproven ? "unproven" : "checked";
  const outcome = met ? (run ? passed : "judged") : "failed";
  return verdict(description, outcome, OUTCOMES[outcome], evidence && h("p.text", null, evidence), ran(run, output));
}

export function findingsView(findings, task) {
  const inOrder = Object.keys(FINDINGS).flatMap((status) => findings.filter((each) => each.status === status));
  const card = ({ id, task: about, description, status, evidence, run, output }) =>
    verdict(
      [h("span.id", null, id), description],
      FINDINGS[status],
      status,
      about !== task.id &&
        h(
          "p",
          null,
          link(`in subtask ${about}`, () => reveal(about, "findings")),
        ),
      evidence && evidence !== description && h("p.text", null, evidence),
      ran(run, status === "fixed" ? "" : output),
    );
  return cards(inOrder.map(card));
}
