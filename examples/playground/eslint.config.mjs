import js from "@eslint/js";
import typescript from "typescript-eslint";

export default [
  { ignores: ["**/dist"] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  // tsc checks names, and knows those of the browser and of Node.
  { rules: { "no-undef": "off" } },
];
