// The playground as a notebook's widget. It shows the page, and passes on the messages between
// the page and the kernel. Every view of a widget hears every answer, so each has a name.
async function render({ model, el }) {
  const wire = await model.widget_manager.get_model(model.get("wire_id"));
  el.innerHTML = model.get("frame");
  const frame = el.querySelector("iframe"), view = Math.random();
  const ask = ({ source, data }) => source === frame.contentWindow && wire.send({ view, move: data }, {});
  const answer = (message) => message.view === view && frame.contentWindow?.postMessage(message.answer, "*");
  addEventListener("message", ask);
  wire.on("msg:custom", answer);
  return () => {
    removeEventListener("message", ask);
    wire.off("msg:custom", answer);
  };
}

export default { render };
