// Conveniences only. Every page works without this file, and the server checks everything again.

for (const input of document.querySelectorAll("input[data-max-bytes]")) {
  input.addEventListener("change", () => {
    const limit = Number(input.dataset.maxBytes);
    const large = [...input.files].find((file) => file.size > limit);
    input.setCustomValidity(
      large ? `${large.name} is over this board's limit of ${limit.toLocaleString()} bytes.` : "",
    );
    input.reportValidity();
  });
}

for (const button of document.querySelectorAll("button[data-busy]")) {
  const label = button.textContent;
  const show = (busy) => {
    button.disabled = busy;
    button.textContent = busy ? button.dataset.busy : label;
  };
  button.form.addEventListener("submit", () => show(true));
  window.addEventListener("pageshow", () => show(false));
}
