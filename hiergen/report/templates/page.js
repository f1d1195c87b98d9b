// Show the example rows that fit every field of their form.
function filterExamples(form) {
  const fields = [...form.querySelectorAll("select, input")].filter(field => field.value);
  let shown = 0;
  for (const row of form.parentNode.querySelectorAll(".rows li")) {
    row.hidden = !fields.every(field => fits(row, field));
    shown += row.hidden ? 0 : 1;
  }
  form.querySelector(".shown").textContent = shown;
}

function fits(row, { name, value }) {
  if (name === "text") return row.textContent.toLowerCase().includes(value.toLowerCase());
  if (name === "construction") return row.dataset.construction.split(" ").includes(value);
  return row.dataset[name] === value;
}

for (const form of document.querySelectorAll(".examples form")) {
  form.addEventListener("input", () => filterExamples(form));
  form.addEventListener("submit", event => event.preventDefault());
  // A form is cleared, or filled again after Back, only once these events are over.
  form.addEventListener("reset", () => setTimeout(filterExamples, 0, form));
  window.addEventListener("pageshow", () => setTimeout(filterExamples, 0, form));
}

// On a wide screen the contents stand beside the page. On a narrow one they fold into a bar.
const contents = document.querySelector("nav details");
const hasRoom = matchMedia("(min-width: 74rem)");
const foldContents = () => { contents.open = hasRoom.matches; };
foldContents();
hasRoom.addEventListener("change", foldContents);
for (const link of contents.querySelectorAll("a")) link.addEventListener("click", foldContents);
