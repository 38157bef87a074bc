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

// A captcha's token lives two minutes. It is sent before the file, so that it is verified in time.
for (const form of document.querySelectorAll("form[enctype]")) {
  form.addEventListener("formdata", ({ formData }) => {
    const files = formData.getAll("file");
    formData.delete("file");
    for (const file of files) formData.append("file", file);
  });
}

// A board that keeps nothing cannot show a result twice, so the tab's history holds the copy.
const receipt = document.getElementById("receipt");
if (receipt && "new" in receipt.dataset) {
  history.replaceState({ receipt: receipt.innerHTML }, "", receipt.dataset.address);
} else if (receipt && history.state?.receipt) {
  receipt.innerHTML = history.state.receipt;
}

// On a narrow screen, bring the column that was just sorted or filtered into view.
const column = document.querySelector("[data-focus]");
if (column && location.search) {
  column.scrollIntoView({ block: "nearest", inline: "nearest" });
  const firstRow = column.closest("table").tBodies[0].rows[0];
  firstRow?.cells[column.cellIndex].scrollIntoView({ block: "nearest", inline: "nearest" });
}
