// Browser storage, which throws when the user has blocked it. Values then last as long as the page.

function open(area) {
  try {
    return window[area];
  } catch {
    const values = new Map();
    return {
      getItem: (name) => values.get(name) ?? null,
      setItem: (name, value) => values.set(name, value),
      removeItem: (name) => values.delete(name),
    };
  }
}

export const onThisDevice = open("localStorage");
export const inThisTab = open("sessionStorage");
