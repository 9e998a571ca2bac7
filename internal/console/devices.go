package console

func (c *console) devicesPage(v *visit) (view, error) {
	devices, err := c.home.Identity.Devices(v.Context(), v.who.Managed())
	return view{Template: "devices", Title: "Devices", Section: "Agents", Data: devices}, err
}

func (c *console) removeDevice(v *visit) (reply, error) {
	return reply{Next: root + "devices"}, c.home.Identity.RemoveDevice(v.Context(), v.who.Managed(), v.PathValue("name"), v.who.Actor())
}
