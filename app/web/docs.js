SwaggerUIBundle({
  url: "/openapi.json",
  dom_id: "#swagger",
  tryItOutEnabled: true,
  validatorUrl: null, // it would send the schema's address to swagger.io
});
