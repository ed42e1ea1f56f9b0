import js from "@eslint/js";

export default [
  { ignores: ["vendor/"] },
  js.configs.recommended,
  {
    // The scripts share one global scope, whose names tsc checks.
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], eqeqeq: "error" },
  },
  { files: ["*.js"], languageOptions: { sourceType: "script", ecmaVersion: 5 } },
  { files: ["page.js", "tables.js", "zoom.js"], languageOptions: { ecmaVersion: 2022 } },
];
