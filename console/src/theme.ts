export const themes = ["system", "light", "dark"];

export function chosenTheme(): string {
  return localStorage.getItem("theme") ?? "system";
}

export function applyTheme(choice?: string): void {
  if (choice) localStorage.setItem("theme", choice);
  document.documentElement.dataset.theme = chosenTheme();
}
