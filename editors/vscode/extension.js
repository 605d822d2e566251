// Starts `wdsl lsp` when the first .wl file opens.

const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const server = { command: workspace.getConfiguration("wdsl").get("path"), args: ["lsp"] };
  const documentSelector = ["file", "untitled"].map((scheme) => ({ scheme, language: "wdsl" }));
  client = new LanguageClient("wdsl", server, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
