// Light or dark: the system's choice, until the visitor makes one.

const root = document.documentElement;

export function applyTheme() {
  try {
    root.dataset.theme = localStorage.getItem('theme') ?? '';
  } catch {
    // The browser allows no storage.
  }
}

export function switchTheme() {
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  try {
    localStorage.setItem('theme', root.dataset.theme);
  } catch {
    // The choice lasts until the page is loaded again.
  }
}
