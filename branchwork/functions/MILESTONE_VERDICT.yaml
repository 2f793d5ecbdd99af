name: MILESTONE_VERDICT
description: Give one verdict for each milestone, in order.
parameters:
  type: object
  properties:
    verdicts:
      type: array
      items:
        type: object
        properties:
          description: {type: string, description: "The point that holds, or the fault, in a sentence."}
          evidence: {type: string, description: "What shows that it is met, or what is missing."}
          run:
            type: string
            description: A shell command that exits 0 only if it is met. For a fault it fails now, and passes once mended.
          met: {type: boolean}
          finding: {type: string, description: "The id of the earlier finding or concern that this is about, if any."}
        required: [evidence, met]
    concerns: {type: array, items: {type: string}, description: "Lesser things that you saw, which fail nothing."}
    not_examined: {type: string, description: What you could not test or did not reach.}
  required: [verdicts]
