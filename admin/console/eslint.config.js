import js from "@eslint/js";
import globals from "globals";

// Paths are from the root, where `npm run lint` starts ESLint so that it sees the tests too.
export default [
  { ignores: ["admin/console/web/vendor"] },
  js.configs.recommended,
  { rules: { eqeqeq: ["error", "smart"], "prefer-const": "error" } },
  {
    files: ["admin/console/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        {
          selector: "Identifier[name=/^(innerHTML|outerHTML|dangerouslySetInnerHTML)$/]",
          message: "Names and payloads are shown as text.",
        },
      ],
    },
  },
  {
    files: ["tests/console/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
