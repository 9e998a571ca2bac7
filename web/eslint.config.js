// Covers all JavaScript in the repository, so it is run from the root: npm --prefix web run lint
import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Text must stay text: use textContent." })),
      ],
    },
  },
  {
    files: ["e2e/**", "bench/**", "**/*.mjs", "**/*.test.js", "web/eslint.config.js"],
    languageOptions: { globals: globals.node },
  },
];
