import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import hooks from "eslint-plugin-react-hooks";
import globals from "globals";
import ts from "typescript-eslint";

export default defineConfig(
  { ignores: ["build", "**/dist"] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["**/src/**/*.{ts,tsx}"],
    extends: [ts.configs.strictTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  { files: ["console/src/**/*.{ts,tsx}"], extends: [hooks.configs.flat.recommended] },
  { files: ["tests/console/**/*.mjs", "bench/*.mjs"], languageOptions: { globals: globals.browser } },
);
